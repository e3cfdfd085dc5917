"""Characters that an approver could not see, and so must be shown."""

import regex

# Controls, and whatever else draws nothing or reorders its neighbours.
UNSEEN = regex.compile(r"(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")
