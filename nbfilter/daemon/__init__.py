"""The running service: its processes, sockets and signals."""
