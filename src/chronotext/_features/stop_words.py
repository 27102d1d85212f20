"""English function words, which a network with few positions to spare does without."""

# Words that negate or contrast, such as "not", "no" and "but", carry sentiment, so they stay.
_STOP_WORDS = """
    a an the this that these those such some each both other own same
    i me my myself we us our ours ourselves you your yours yourself
    he him his himself she her hers herself it its itself they them their theirs themselves
    what which who whom whose when where why how there here then
    am is are was were be been being have has had having do does did doing will shall
    and or if as so than because while until
    of at by for with about between into through during before after above below
    to from up down in out on off over under
"""
STOP_WORDS = tuple(_STOP_WORDS.split())
