"""From evidence and a request to a calibration, and from that to answers."""
