"""Bytes in, bytes or text out. Nothing here touches the network or the model."""
