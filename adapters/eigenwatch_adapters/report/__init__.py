"""One set of views, served as a dashboard and saved as a report."""
