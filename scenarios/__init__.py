"""Says what to rehearse: the scenario and profile formats, and the library."""
