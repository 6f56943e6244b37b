"""From clouds as they were read to two scans, thinned alike in one working frame."""
