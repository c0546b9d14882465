import unittest

from temperature import fahrenheit


class Temperature(unittest.TestCase):
    def test_water_boils(self):
        self.assertEqual(fahrenheit(100), 212)
