"""The only layer that talks to the system under test: a function, a command or an endpoint.

Each is given a case's columns, and replies with text or with an object of columns.
"""
