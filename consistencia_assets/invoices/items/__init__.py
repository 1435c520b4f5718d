"""The layer items: is every line item of the Syntage API in the warehouse's table of items?"""
