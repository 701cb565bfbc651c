# EXTRAS=train,dask adds optional libraries, INPUT=path sets the demo's images, and PYTHON=python3.12 overrides
# .python-version.
BIN := .venv/bin

# INPUT is passed through the environment, so that neither make nor the shell expands it.
override INPUT := $(value INPUT)
export INPUT

.PHONY: env demo test lint bench models generated
.DEFAULT_GOAL := env

# Outside the checkout, pyenv's python3 starts even if it lacks the version in .python-version.
env:
ifdef PYTHON
	@$(PYTHON) environment/build.py --this-python $(EXTRAS)
else
	@cd / && python3 "$(CURDIR)/environment/build.py" $(EXTRAS)
endif

demo: env
	@$(BIN)/python examples/demo.py $${INPUT:+-- "$$INPUT"}

test: env
	$(BIN)/python -m pytest $(if $(findstring train,$(EXTRAS)),--torch)

lint: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: env
	$(BIN)/python benchmarks/speed.py $(ARGS)

# The shipped models, and in out/models two that leave sources out. Needs EXTRAS=train, and PHOTOS, a
# directory of the COCO photos that BOXES lists.
DATA := ../shared/data
BOXES := ../shared/distillation/photos.jsonl
BOP := $(DATA)/sequences/ycbv_bop_00
FOLD_A := $(DATA)/objects/coco $(DATA)/objects/hots
FOLD_B := $(DATA)/objects/osd
TRAIN := $(BIN)/ddcrp train --overwrite --background training/background.json
TRAIN_MLPS := $(TRAIN) --pixels out/models/pixels.npz --views 300 out/photos/heads out/heads/generated
models: env
	$(BIN)/python training/label_photos.py "$(PHOTOS)" $(BOXES) out/photos --model-file test/data/default_format_2.npz
	$(BIN)/ddcrp generate out/network/generated --count 1700 --overwrite
	$(BIN)/ddcrp generate out/heads/generated --count 700 --seed 1 --overwrite
	$(BIN)/ddcrp train-pixels --overwrite --from-scratch --steps 7500 --out out/models/pixels.npz \
		out/photos/network out/network/generated $(DATA)/objects/ycbv $(BOP)48 $(BOP)50 $(BOP)52
	$(TRAIN) $(DATA)/objects --preset paper --held-out coco hots osd ycbv --out out/models/paper.npz
	$(TRAIN_MLPS) $(FOLD_A) --out out/models/default-a.npz
	$(TRAIN_MLPS) $(FOLD_B) --out out/models/default-b.npz
	$(TRAIN_MLPS) $(FOLD_A) $(FOLD_B) --out out/models/default.npz
	cp out/models/paper.npz out/models/default.npz ddcrp_proposals_ros/models/

# The files derived from the configuration class. Tests fail while one is out of date.
generated: env
	$(BIN)/python scripts/parameter_file.py > config/proposals.yaml
	$(BIN)/python scripts/fastdds_profile.py > config/fastdds_large_images.xml
	$(BIN)/python scripts/parameter_table.py
