"""What `twin audit` makes of its runs: risks, what each entry point survives, and the brief."""
