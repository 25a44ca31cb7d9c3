"""Forecasts of speeds or counts at sensors and in regions."""
