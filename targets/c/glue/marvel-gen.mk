# GNU Make rules for marvel-gen. To load them:
#
#   MARVEL_GEN ?= marvel-gen
#   include $(or $(shell "$(MARVEL_GEN)" glue make),$(error $(MARVEL_GEN) did not run))
#
# $(call marvel_gen_controller,NAME,PROBLEM,FOLDER[,OPTIONS OF EMIT]) then adds rules for
# FOLDER/NAME.c and FOLDER/NAME.h, and expands to the former. They fail, with the reason, unless the
# controller is proved. Make every object that includes the header depend on it.

MARVEL_GEN ?= marvel-gen

marvel_gen_controller = $(call _marvel_gen_add,$(strip $1),$(strip $2),$(strip $3),$4)
_marvel_gen_add = $(eval $(value _marvel_gen_rules))$(_marvel_gen_target).c

# Below, $1 to $4 are the name, the problem, the folder and the options.
_marvel_gen_quoted = '$(subst ','\'',$1)'
_marvel_gen_target = $(subst $() ,\ ,$3/$1)
_marvel_gen_stem = $(call _marvel_gen_quoted,$3/$1)
_marvel_gen_problem = $(call _marvel_gen_quoted,$2)
_marvel_gen_program = $(call _marvel_gen_quoted,$(MARVEL_GEN))
_marvel_gen_emit = $(_marvel_gen_program) emit $(_marvel_gen_problem) $4 --target c \
  --output $(call _marvel_gen_quoted,$3) --name $(call _marvel_gen_quoted,$1)

# NAME.record holds these inputs and outputs as they were at the last proof. Dates would miss an
# older problem moved into place, and an edit of the emitted code.
_marvel_gen_inputs = $(_marvel_gen_program) --version; \
  printf '%s\n' $(_marvel_gen_emit); cksum $(_marvel_gen_problem) 2>/dev/null
_marvel_gen_outputs = cksum $(foreach suffix,c h cert.json,$(_marvel_gen_stem).$(suffix)) 2>&1
_marvel_gen_compare = $(shell { $(_marvel_gen_inputs); $(_marvel_gen_outputs); } \
  | cmp -s - $(_marvel_gen_stem).record || echo changed)

# `emit` leaves unchanged code alone, so the record's being newer is no reason to remake it.
define _marvel_gen_rules
_marvel_gen_goal := $(.DEFAULT_GOAL)
_marvel_gen_changed := $(_marvel_gen_compare)
$(_marvel_gen_target).c $(_marvel_gen_target).h: \
  $(if $(_marvel_gen_changed),,|) $(_marvel_gen_target).record ;
$(_marvel_gen_target).record: private _marvel_gen_recipe := inputs=$$($(_marvel_gen_inputs)); \
  $(_marvel_gen_emit) && { printf '%s\n' "$$inputs"; $(_marvel_gen_outputs); } \
  > $(_marvel_gen_stem).record
$(_marvel_gen_target).record: $(if $(_marvel_gen_changed),_marvel_gen_always)
	@$(_marvel_gen_recipe)
.DEFAULT_GOAL := $(_marvel_gen_goal)
endef

.PHONY: _marvel_gen_always
