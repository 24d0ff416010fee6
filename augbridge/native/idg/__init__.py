"""ImageDataGenerator."""
