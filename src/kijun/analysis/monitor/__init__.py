"""What one period of production traffic says, beside the periods before it."""
