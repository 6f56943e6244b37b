"""The figures that a result reports. None of them decides a verdict."""
