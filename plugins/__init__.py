"""The plugins that ship with nbfilter, installed as `nbfilter_plugins`. They use only the public hooks."""
