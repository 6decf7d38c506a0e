"""The hooks that plugins implement, and the host that loads and guards them."""
