"""PDF. PDFium gives each character and its place, and these modules find the words, tables and headings."""
