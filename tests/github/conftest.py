from tests.support.story_fixtures import story, team, terraform

__all__ = ["story", "team", "terraform"]
