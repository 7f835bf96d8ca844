"""From users' own arrays and files to the dataset convention."""
