"""`ci gate`, `ci promote` and `init --github`: gate each branch, and promote what is merged."""
