"""Is anyone hurt, and whose doing is it?"""
