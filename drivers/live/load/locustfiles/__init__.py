"""Files that only the Locust subprocess loads: importing Locust monkey-patches a process."""
