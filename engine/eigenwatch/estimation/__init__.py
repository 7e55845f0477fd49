"""From daily returns to a covariance forecast: universe, volatility, moments and models."""
