"""What `graphlift` exports for loading, running, building and saving. The modules here are private."""
