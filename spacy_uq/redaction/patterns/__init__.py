"""Finding e-mail addresses, phone numbers and other private numbers by their shape."""
