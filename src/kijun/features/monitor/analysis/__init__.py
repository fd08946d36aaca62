"""What one period of production traffic shows, beside the periods before it."""
