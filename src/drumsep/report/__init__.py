"""report.html: a page that opens offline beside the stems, to listen and to see what was found."""
