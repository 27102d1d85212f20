"""Documents as read, their labels and dates, and every split and sample by time."""
