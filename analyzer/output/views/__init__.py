"""What each result says, as a `Document`. Built once; text, Markdown and HTML only draw it."""
