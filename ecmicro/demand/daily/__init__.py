"""Daily demand from weather, the calendar and human activity."""
