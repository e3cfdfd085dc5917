"""Characters that an approver could not see, and so must be shown."""

import regex

# Controls, and whatever else draws nothing or reorders its neighbours.
UNSEEN = regex.compile(
    r"(?!\r?\n|\t)"
    r"(?!(?<=\p{ExtPict})\uFE0F|(?<=[\p{ExtPict}\p{EMod}]\uFE0F?)\u200D\p{ExtPict})"  # Parts of an emoji.
    r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]"
)
