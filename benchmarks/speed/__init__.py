"""Speed and size through every interface, side by side with other filters."""
