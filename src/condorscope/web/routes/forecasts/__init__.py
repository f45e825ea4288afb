"""The record of the forecasts, and the forecast for a job that is not submitted yet."""
