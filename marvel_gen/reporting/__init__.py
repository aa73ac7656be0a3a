"""What people look at: progress, plots and reports."""
