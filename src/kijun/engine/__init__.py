"""What the verbs share: the open project, the one runner, and each job's steps around them."""
