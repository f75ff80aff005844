"""`kintail serve`: the receiver of uploads, and the web pages."""
