"""`rank`: choose among several systems that answered the same cases."""
