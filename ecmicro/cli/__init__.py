"""The ecmicro command."""
