"""What every package needs: errors, messages, files, threads, progress and results."""
