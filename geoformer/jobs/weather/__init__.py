"""Forecasting gridded weather, and verifying forecasts."""
