"""The Python API, which `import twin` exports."""
