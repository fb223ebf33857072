from tests.support.story_fixtures import story, terraform

__all__ = ["story", "terraform"]
