"""The process in which kernels run. The other end of its protocol is backends/python.

It places arrays in memory, calls the function, and measures time. It never judges values.
"""
