"""What the evaluation report and the dashboard share: templates, a style sheet and axes."""
