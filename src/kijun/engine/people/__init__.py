"""People in the loop: what they have labelled, what that shows, and what to ask them next."""
