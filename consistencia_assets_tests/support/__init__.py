"""Servers, stand-ins and made-up data that the tests share."""
