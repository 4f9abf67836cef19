"""What a result says (`views`), how it looks (`render`), and other tools' formats (`export`)."""
