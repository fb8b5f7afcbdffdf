"""Monthly demand: the response to weather, the forecast and its backtest."""
