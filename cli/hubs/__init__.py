"""The five hubs: a few menus that stand for all the commands."""
