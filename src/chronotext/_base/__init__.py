"""What every layer needs: errors, array types, safe writes and the shape of a result."""
