"""Reports as one HTML file that opens offline. Only the comparison's page needs pandas."""
