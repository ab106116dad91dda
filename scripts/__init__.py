"""Steps of the workflows in project.yml."""
