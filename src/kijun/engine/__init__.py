"""What the verbs share: the open project, and the one runner that makes and stores calls."""
