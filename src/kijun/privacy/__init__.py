"""Finding, masking and encrypting what must stay private."""
