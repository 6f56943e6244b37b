"""The one ICP loop, and the parts that it is handed: motions, losses and residuals."""
